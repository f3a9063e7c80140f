import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['id'] = [c or None for c in file['id']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['site'] = pd.Categorical([c or None for c in file['site']]).set_categories(['a', 'b'])
d['arm'] = pd.Categorical([c or None for c in file['arm']]).set_categories(['control', 'treated'])
d['age'] = [float(c or 'nan') for c in file['age']]

model = smf.mixedlm('y ~ 1 + site + arm + age + site:arm', d, groups='id')
fit = model.fit(reml=False)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -32.15274877, from 12 rows
#   (Intercept): 0.6782567, SE 4.774583
#   siteb: 1.456217, SE 2.879811
#   armtreated: -8.699703, SE 3.071693
#   age: 0.1469761, SE 0.08135924
#   siteb:armtreated: 0.5931818, SE 4.072668
#   covariance of (Intercept) in id: 0
#   residual variance: 12.43997
